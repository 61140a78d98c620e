"""The app's page."""

from typing import Any

import gradio as gr

from dip_hf.app.actions import MAX_FILE_BYTES, PUBLIC_SUFFIXES, Actions, demonstrate

STYLE = """
.gradio-container { max-width: 72rem !important; width: 100%; margin: 0 auto; }
.gradio-container .app, .html-container { padding-inline: .5rem !important; }
.chooser input { display: block; margin-top: .3rem; max-width: 100%; }
.chooser input::file-selector-button { padding: .3rem .8rem; margin-right: .6rem; cursor: pointer; }
"""
# The browser reads chosen files itself and sends them in the request, so that none is uploaded.
_READ_FILES = """async (...values) => {
  for (const [place, id] of IDS.entries()) {
    const file = document.getElementById(id).files[0];
    const content = !file || file.size > LIMIT ? null : await new Promise((resolve) => {
      const reader = new FileReader();
      reader.onloadend = () => resolve(String(reader.result).split("base64,")[1] || "");
      reader.readAsDataURL(file);
    });
    values[place] = file ? JSON.stringify([file.name, content]) : "";
  }
  return values;
}"""


def theme() -> Any:
    # The default theme's fonts come from another site.
    return gr.themes.Base(primary_hue="blue", font=["system-ui"], font_mono=["monospace"])


def _chooser(name: str, label: str) -> Any:
    with gr.Column(min_width=300):
        gr.HTML(f'<label class="chooser">{label}<input type="file" id="{name}-file"></label>')
    return gr.Textbox(visible="hidden")


def _on_click(button: Any, action: Any, files: dict[str, Any], others: list[Any], out: Any) -> None:
    script = _READ_FILES.replace("IDS", str([f"{name}-file" for name in files]))
    script = script.replace("LIMIT", str(MAX_FILE_BYTES))
    button.click(action, [*files.values(), *others], out, js=script, api_name=action.__name__)


def _demo_tab() -> None:
    gr.Markdown(
        "One click marks a real dataset, trains one model on the release and one on the clean "
        "data, and asks each of them 100 questions."
    )
    button, said = gr.Button("Catch the thief", variant="primary"), gr.Markdown()
    reports = []
    with gr.Row():
        for _ in range(2):
            with gr.Column(min_width=300):
                reports.append(gr.HTML(min_height=40, padding=False))
    button.click(demonstrate, None, [said, *reports])


def _verify_tab(actions: Actions) -> None:
    local = not actions.public
    gr.Markdown(
        "Get the key's queries, add the suspect's `\"answer\"` to each line, and choose that file."
        + " Or name a model, and the app asks it." * local
    )
    with gr.Row():
        key, answers = _chooser("key", "Key"), _chooser("answers", "Answers (JSON Lines or CSV)")
    shown = local or "hidden"
    with gr.Row():
        model = gr.Textbox(label="Model name or folder", visible=shown, max_lines=1)
        url = gr.Textbox(label="Endpoint URL", visible=shown, max_lines=1)
        template = gr.Textbox(
            label="Prompt template", placeholder="If a generator classifies {text}"
        )
        looks = gr.Number(1, label="Audits in all", precision=0, minimum=1)
    with gr.Row():
        queries, verify = gr.Button("Get the queries"), gr.Button("Verify", variant="primary")
    result = gr.HTML(min_height=40, padding=False)
    _on_click(queries, actions.queries, {"key": key}, [], result)
    files = {"key": key, "answers": answers}
    _on_click(verify, actions.verify, files, [model, url, template, looks], result)


def _mark_tab(actions: Actions) -> None:
    suffixes = ", ".join([*PUBLIC_SUFFIXES, *[".parquet", ".xlsx", ".zip"] * (not actions.public)])
    data = _chooser("data", f"Data ({suffixes}; up to {MAX_FILE_BYTES >> 20} MiB)")
    with gr.Row():
        settings = [
            gr.Number(1, label="Rows to change or withhold, in percent", step=0.1),
            gr.Textbox(label="Input column", placeholder="inferred"),
            gr.Textbox(label="Label column", placeholder="inferred"),
            gr.Dropdown(["inferred", "classification", "regression", "generation"], label="Task"),
        ]
    button = gr.Button("Mark", variant="primary")
    _on_click(button, actions.mark, {"data": data}, settings, gr.HTML(min_height=40, padding=False))


def build(*, public: bool) -> Any:
    actions = Actions(public=public)
    with gr.Blocks(title="dip_hf", analytics_enabled=False, delete_cache=(60, 60)) as page:
        gr.Markdown(
            "# dip_hf\n"
            "Watermark a dataset, then show from a model's answers that it was trained on it."
        )
        with gr.Tab("Demo"):
            _demo_tab()
        with gr.Tab("Verify"):
            _verify_tab(actions)
        with gr.Tab("Mark"):
            _mark_tab(actions)
        gr.Markdown(
            "Files and keys are deleted as soon as the result is sent."
            + " This server's operator could still read them: for a real key, run `dip-hf app` "
            "on your own machine." * public
        )
    return page.queue(max_size=20)
