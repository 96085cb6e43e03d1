# sh with_datasette.sh memory.db
# The plugin loads the extension. Without --get, Datasette serves the same query to a browser.
datasette "$1" --get "/$(basename "$1" .db).csv?_header=off&sql=SELECT+n,text+FROM+dup_groups('events')"
