"""Single files of models on the Hub."""

lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache


def model_file(model: str, name: str) -> str:
    """Its path. A file that is in the cache costs no request."""
    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else hf_hub_download(model, name)
