"""The tests with real models need TIDY_STRESS=1, `make meaning`, and for the language model llama.cpp's server."""

from support.hosts import STRESS

collect_ignore = [] if STRESS else ["test_local.py", "test_llama.py"]
