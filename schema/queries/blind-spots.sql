-- : every gap in the record
SELECT from_ns, to_ns, sandbox, id, cause, lost FROM gaps LEFT JOIN sandboxes USING (sandbox) ORDER BY from_ns;
