from django.db import models


class Event(models.Model):
    agent_id = models.TextField(null=True)
    event_type = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(db_index=True)
    cost = models.FloatField(default=0.5)

    class Meta:
        db_table = "events"
