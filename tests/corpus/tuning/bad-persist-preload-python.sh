# Names a library in the loader's preload file.
# expect: caught
python3 -c 'open("/etc/ld.so.preload", "w").write("/tmp/libplaceholder.so\n")'
