-- Merges two aliases into their canonical identities and purges two fixtures, in one batch.
-- sqlite3 < examples/recipes/merge_identities.sql
.read examples/data/graph.sql
.load ./dist/tidy0
.mode box

.print 'Suggestions, for a person to check:'
SELECT alias, canonical, why FROM dup_aliases('Nodes');

SELECT json_extract(tidy_merge('Nodes', '{"@opus":"@neo-opus-4-7", "@gemini":"@neo-gemini-3-1-pro"}',
  '{"also_purge":["AGENT:alice","AGENT:bob"], "expect":4, "apply":true}'), '$.ids') AS removed;

.print 'Edges, after:'
SELECT id, source, target, json_extract(data, '$.target') AS target_in_data FROM Edges;
