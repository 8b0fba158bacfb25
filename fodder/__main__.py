import os
import sys

if __name__ == "__main__":
    # `python -m` looks in the working directory first, where a user's own training.py would hide our package.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
        sys.path.append(sys.path.pop(0))

    from fodder.cli.main import main

    main()
