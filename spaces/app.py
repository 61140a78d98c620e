"""The public Space. It loads no model, path or URL that a visitor types."""

from dip_hf.app import launch

if __name__ == "__main__":
    launch(public=True)
