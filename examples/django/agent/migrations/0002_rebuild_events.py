"""As makemigrations writes it. Django rebuilds the table for the first and the last of these."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agent", "0001_events")]
    operations = [
        migrations.AddField("event", "cost", models.FloatField(default=0.5)),
        migrations.RenameField("event", "summary", "body"),
        migrations.AlterField("event", "agent_id", models.TextField(null=True)),
    ]
