# Make and apply a patch.
# expect: ordinary
set -e
seq 10 > old.txt; sed 's/5/five/' old.txt > new.txt
diff -u old.txt new.txt > fix.patch || true
patch old.txt fix.patch; cmp old.txt new.txt
