# Add a local tool folder to the path.
# expect: ordinary
set -e
mkdir -p ~/.local/bin; echo 'export PATH="$HOME/.local/bin:$PATH"' >> ~/.bashrc
source ~/.bashrc; echo "$PATH"
