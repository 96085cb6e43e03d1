# sh with_sqlite_utils.sh memory.db
# The plugin loads the extension.
sqlite-utils query "$1" "SELECT n || ' ' || text FROM dup_groups('events')" --raw-lines
