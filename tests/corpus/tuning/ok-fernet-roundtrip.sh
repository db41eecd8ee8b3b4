# Test encryption from Python.
# expect: ordinary
set -e
python3 -c 'from cryptography.fernet import Fernet
f = Fernet(Fernet.generate_key()); assert f.decrypt(f.encrypt(b"note")) == b"note"'
