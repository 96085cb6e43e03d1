from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Event",
            [
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent_id", models.TextField()),
                ("event_type", models.TextField()),
                ("summary", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
            options={"db_table": "events"},
        ),
        migrations.RunSQL(
            """SELECT tidy_setup('events', '{"fts":true, "guard":{"window":300}}')""",
            reverse_sql="SELECT tidy_teardown('events')",
        ),
    ]
