-- Memory fragments in cerebro's layout: restatements, typos and two corrections.
CREATE TABLE memory_fragments (
  id            INTEGER PRIMARY KEY,
  fragment_type TEXT NOT NULL DEFAULT 'fact',
  subject       TEXT,
  content       TEXT NOT NULL,
  status        TEXT NOT NULL DEFAULT 'active',
  namespace     TEXT NOT NULL DEFAULT 'default',
  created_at    TEXT NOT NULL DEFAULT '2026-03-02 09:00:00'
);
CREATE TABLE memory_relations (from_frag_id INTEGER NOT NULL, to_frag_id INTEGER NOT NULL);

INSERT INTO memory_fragments (content) VALUES
  ('The nightly job may write to the billing database'),
  ('The nightly job may write to the billing databsae'),
  ('The nightly job may not write to the billing database'),
  ('提交代码之前必须运行全部单元测试'),
  ('提交代码之前必须运行全部单元测试。'),
  ('提交代码之前不必运行全部单元测试'),
  ('Invoices are exported every Friday before noon'),
  ('Invoices are exported every Friday');
