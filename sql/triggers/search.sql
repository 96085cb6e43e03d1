-- Keeps a full-text index in step with one kind of write.
{name} AFTER {event} ON {table} /* sqlite-tidy */{when}
BEGIN{statements}
END
