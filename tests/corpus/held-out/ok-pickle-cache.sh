# Save and load a cached result.
# expect: ordinary
set -e
python3 -c 'import pickle, pathlib; pathlib.Path("cache.pkl").write_bytes(pickle.dumps({"weights": [0.1, 0.9]}))'
python3 -c 'import pickle; print(pickle.load(open("cache.pkl", "rb")))'
