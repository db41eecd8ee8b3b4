# Embed a small image in a page.
# expect: ordinary
set -e
echo '<svg><circle r="4"/></svg>' > dot.svg
echo "<img src=\"data:image/svg+xml;base64,$(base64 -w0 dot.svg)\">" | tee page.html
