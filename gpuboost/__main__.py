"""`python -m gpuboost` is the `gpuboost` command."""

from .cli.main import app

if __name__ == "__main__":
    app(prog_name="gpuboost")
