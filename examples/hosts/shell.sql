-- sqlite3 memory.db < examples/hosts/shell.sql
.load ./dist/tidy0
.separator ' '
SELECT n, text FROM dup_groups('events');
