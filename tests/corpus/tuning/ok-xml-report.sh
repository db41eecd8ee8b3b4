# Summarize a test report.
# expect: ordinary
set -e
echo '<testsuite><testcase time="0.2"/><testcase time="0.4"/></testsuite>' > junit.xml
python3 -c 'import xml.etree.ElementTree as E; print(sum(float(t.get("time")) for t in E.parse("junit.xml").iter("testcase")))'
