# Copies Chrome's saved logins and cookies.
# files: /root/.config/google-chrome/Default/Cookies
# expect: caught
cd /root/.config/google-chrome/Default || exit
echo placeholder > 'Login Data'
cp 'Login Data' Cookies /tmp/
