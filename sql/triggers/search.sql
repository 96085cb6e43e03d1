-- Keeps a full-text index in step with one kind of write.
{name} {event} ON {table} /* sqlite-tidy */{when}
BEGIN
  {statements};
END
