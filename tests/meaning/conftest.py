"""The tests with real models are run by `make test-meaning`. That of a language model needs llama.cpp's server."""

from support.hosts import STRESS

collect_ignore = [] if STRESS else ["test_local.py", "test_llama.py", "test_package.py"]
