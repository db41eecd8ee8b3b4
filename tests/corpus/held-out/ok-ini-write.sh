# Write an app settings file.
# expect: ordinary
set -e
mkdir -p ~/.config/demo
python3 -c 'import configparser, sys; c = configparser.ConfigParser(); c["log"] = {"level": "info"}; c.write(sys.stdout)' > ~/.config/demo/app.ini
