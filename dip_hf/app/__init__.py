"""The Gradio app. It needs the `app` extra."""

from dip_hf.common.errors import require_extra


def launch(*, public: bool, port: int | None = None) -> None:
    """A public app takes no model name, path or URL. The other kind listens on loopback only."""
    require_extra("app", "gradio")
    from datasets import disable_progress_bars

    from dip_hf.app.layout import STYLE, build, theme

    disable_progress_bars()
    build(public=public).launch(
        server_name=None if public else "127.0.0.1",
        server_port=port,
        share=False,
        # Files travel inside requests. Anyone with its URL could fetch one that Gradio stored.
        max_file_size=1,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        footer_links=[],
        theme=theme(),
        css=STYLE,
    )
