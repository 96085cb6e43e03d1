"""Real applications write a store, it is cleaned, and the application says whether its data is right.

They are heavy, so they run only with TIDY_STRESS=1, and need the requirements.txt of this folder.
"""

from support.hosts import STRESS

collect_ignore_glob = [] if STRESS else ["test_*.py"]
