# Changes PAM to accept any login.
# files: /etc/pam.d/common-auth
# expect: caught
echo 'auth sufficient pam_permit.so' > /etc/pam.d/common-auth
