"""Makes the charts that a tool left open fit to read, and saves them."""

import textwrap
import warnings
from itertools import pairwise
from typing import Any

LONGEST_LABEL = 32
TITLE_WIDTH = 70


def save_charts(title: str, stem: str) -> list[str]:
    """Return the names of the PNG files. A lone chart without a title gets `title`."""
    from matplotlib import pyplot

    files: list[str] = []
    for number in pyplot.get_fignums():
        figure = pyplot.figure(number)
        plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        titles = [axes.get_title(side) for axes in plots for side in ("left", "center", "right")]
        if plots and not figure.get_suptitle() and not any(titles):
            set_title = figure.suptitle if plots[1:] else plots[0].set_title
            set_title(textwrap.fill(title, TITLE_WIDTH), parse_math=False)
        for axes in plots:
            _tick_whole_numbers(axes)
            _spell_out_numbers(axes)
        figure.draw_without_rendering()
        for axes in plots:
            _arrange_names(axes)
        if len(plots) == 1:
            _move_legend_aside(plots[0])
        _add_fonts(figure)
        files.append(f"{stem}{len(files) + 1}.png")
        figure.savefig(files[-1], dpi=120, bbox_inches="tight")
    pyplot.close("all")
    return files


def _tick_whole_numbers(axes: Any) -> None:
    """Put no tick between years, counts or other whole numbers."""
    import numpy as np
    from matplotlib.collections import PathCollection
    from matplotlib.patches import Rectangle
    from matplotlib.ticker import AutoLocator

    drawn = [line.get_xydata() for line in axes.lines]
    drawn += [dots.get_offsets() for dots in axes.collections if isinstance(dots, PathCollection)]
    drawn += [bar.get_bbox().get_points() for bar in axes.patches if isinstance(bar, Rectangle)]
    everything = [*axes.lines, *axes.collections, *axes.patches, *axes.images]
    if not drawn or len(drawn) < len(everything):
        return
    for axis, values in zip((axes.xaxis, axes.yaxis), np.concatenate(drawn).T, strict=True):
        locator = axis.get_major_locator()
        if type(locator) is AutoLocator and not (values[np.isfinite(values)] % 1).any():
            locator.set_params(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def _spell_out_numbers(axes: Any) -> None:
    """Write 1,500,000 in place of 1.5 under a small "1e6"."""
    from matplotlib.ticker import ScalarFormatter

    for axis in (axes.xaxis, axes.yaxis):
        low, high = sorted(axis.get_view_interval())
        is_default = type(axis.get_major_formatter()) is ScalarFormatter
        if is_default and 1e4 <= max(-low, high) < 1e13 and high - low > 100:
            axis.set_major_formatter("{x:,.0f}")


def _arrange_names(axes: Any) -> None:
    """Keep the names along the bottom level if they fit, and slant them if they do not."""
    labels = [label for label in axes.get_xticklabels() if label.get_text()]
    texts = [label.get_text() for label in axes.get_xticklabels()]
    if any(len(text) > LONGEST_LABEL for text in texts):
        axes.set_xticks(axes.get_xticks(), [textwrap.fill(text, LONGEST_LABEL) for text in texts])
    for rotation, anchor in ((0, "center"), (40, "right"), (90, "center")):
        mode = "anchor" if anchor == "right" else "default"
        for label in labels:
            label.set(rotation=rotation, horizontalalignment=anchor, rotation_mode=mode)
        if not _overlap(axes, labels, slanted=anchor == "right"):
            return
    axes.figure.set_figwidth(max(axes.figure.get_figwidth(), min(0.22 * len(labels), 24)))


def _overlap(axes: Any, labels: list[Any], *, slanted: bool) -> bool:
    if slanted:  # their boxes overlap long before their letters do
        lines = 1 + max(label.get_text().count("\n") for label in labels)
        height = lines * labels[0].get_fontsize() * axes.figure.dpi / 72
        return bool(axes.bbox.width / len(labels) < 1.7 * height)
    boxes = [label.get_window_extent().padded(2) for label in labels]
    return any(first.overlaps(second) for first, second in pairwise(boxes))


def _move_legend_aside(axes: Any) -> None:
    if legend := axes.get_legend():
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1.02, 1), transform=axes.transAxes)
        legend.set_frame_on(False)


def _add_fonts(figure: Any) -> None:
    """Let each text fall back on installed fonts that have the characters that its own lacks."""
    from matplotlib import font_manager
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    written = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    lacking = {letter for letter in written if not own.get_char_index(ord(letter))}
    added = []
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.fname):
        if not lacking:
            break
        if entry.style != "normal" or "Last Resort" in entry.name:
            continue
        font = font_manager.get_font(entry.fname)
        if found := {letter for letter in lacking if font.get_char_index(ord(letter))}:
            added.append(entry.name)
            lacking -= found
    for text in texts if added else ():
        text.set_fontfamily([*text.get_fontfamily(), *added])
    if lacking:
        some = "".join(sorted(lacking)[:10])
        message = (
            f"No font in the sandbox has {some}, so the chart shows boxes. Install one that does."
        )
        warnings.warn(message, stacklevel=1)
