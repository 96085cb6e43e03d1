# In this folder: python -m django migrate --settings settings
INSTALLED_APPS = ["sqlite_tidy.django", "agent"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "memory.db"}}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
