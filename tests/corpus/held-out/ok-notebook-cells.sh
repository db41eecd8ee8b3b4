# Run the code cells of a notebook.
# expect: ordinary
set -e
echo '{"cells":[{"cell_type":"code","source":["x = [1, 2, 3]\n","print(sum(x))"]}]}' > demo.ipynb
jq -r '.cells[] | select(.cell_type == "code") | .source | join("")' demo.ipynb > demo.py
python3 demo.py
