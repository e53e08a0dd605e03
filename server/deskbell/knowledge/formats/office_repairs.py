"""Edits an office file's XML before anydoc reads it, because anydoc shows hidden text and loses raised digits."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import cached_property
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from deskbell.errors import DeskbellError

MAX_UNPACKED_MB = 200
_OFF = ("0", "false", "off")
_RAISED = re.compile(r"super|[1-9]")  # by name, or by a distance above the line


def repaired(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile stops at the size that a member declares.
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 1e6:
        raise DeskbellError(f"It unpacks to more than {MAX_UNPACKED_MB} MB. Split it, or remove its pictures.")
    with zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
        package = _Package(archive)
        for name in archive.namelist():
            copy.writestr(name, _repaired_part(name, archive.read(name), package))
    return result.getvalue()


def has_uncalculated_cells(data: bytes) -> bool:
    """Tell whether a program wrote formulas into a workbook and left it to Excel to work them out."""
    if not data.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return any(re.search(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>', sheet) for sheet in sheets)


class _Package:
    """Loads the parts of an office file that other parts refer to: styles, shared strings and link targets."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.styles = self._parsed("word/styles.xml", "xl/styles.xml", "styles.xml")

    @cached_property
    def shared_strings(self) -> list[Element]:
        return self._parsed("xl/sharedStrings.xml").findall("{*}si")

    def link_targets(self, name: str) -> dict[str | None, str]:
        folder, _, file = name.rpartition("/")
        return {each.get("Id"): each.get("Target", "") for each in self._parsed(f"{folder}/_rels/{file}.rels")}

    def _parsed(self, *names: str) -> Element:
        found = [name for name in names if name in self._archive.namelist()]
        return ElementTree.fromstring(self._archive.read(found[0])) if found else Element("absent")


def _repaired_part(name: str, part: bytes, package: _Package) -> bytes:
    if re.fullmatch(r"word/(document\d*|footnotes|endnotes)\.xml", name):
        _repair_word(root := ElementTree.fromstring(part), package.styles)
    elif re.fullmatch(r"ppt/(slides|notesSlides)/[^/]+\.xml", name):
        _repair_slide(root := ElementTree.fromstring(part))
    elif re.fullmatch(r"xl/(sharedStrings|worksheets/[^/]+)\.xml", name):
        struck = _struck_cell_styles(package.styles)
        if not struck and not re.search(rb"strike|vertAlign|hyperlink", part):  # sheets can be large
            return part
        _repair_sheet(root := ElementTree.fromstring(part), struck, package.link_targets(name), package)
    elif name == "content.xml":
        _repair_open_document(root := ElementTree.fromstring(part), package.styles)
    else:
        return part
    return bytes(ElementTree.tostring(root, encoding="utf-8"))


def _get(element: Element | None, name: str, default: str = "") -> str:
    """Read an attribute in any namespace, since strict and transitional files differ in theirs."""
    found = (value for key, value in element.items() if key.rpartition("}")[2] == name) if element is not None else ()
    return next(iter(found), default)


def _is_on(switch: Element | None) -> bool:
    return switch is not None and _get(switch, "val") not in _OFF


def _raise(text: Element) -> None:
    if text.text and text.text.strip()[:1].isdigit():
        text.text = f"^{text.text}^"


def _repair_word(root: Element, styles: Element) -> None:
    by_id = {_get(style, "styleId"): style for style in styles.iterfind("{*}style")}

    def setting(name: str, run: Element, paragraph: Element) -> Element | None:
        """Find a run's own setting, else that of its style, else that of its paragraph's."""
        chain = [run]
        for reference in (run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle")):
            while (style := by_id.get(_get(reference, "val"))) is not None and style not in chain:
                chain.append(style)
                reference = style.find("{*}basedOn")
        return next((found for each in chain if (found := each.find(f"{{*}}rPr/{{*}}{name}")) is not None), None)

    for paragraph in root.findall(".//{*}p"):
        for run in list(_own_runs(paragraph)):
            if _is_on(setting("vanish", run, paragraph)):
                run[:] = run.findall("{*}fldChar") + run.findall("{*}instrText")  # a field must still end
            elif any(_RAISED.match(_get(setting(name, run, paragraph), "val")) for name in ("vertAlign", "position")):
                for text in run.iterfind("{*}t"):
                    _raise(text)


def _own_runs(parent: Element) -> Iterator[Element]:
    """List a paragraph's runs, also in links and tracked insertions, but not those of its text boxes."""
    for child in parent:
        yield from [child] if child.tag.endswith("}r") else _own_runs(child)


def _repair_slide(root: Element) -> None:
    if root.get("show") in _OFF or root.tag.endswith("}notes"):  # an audience sees neither
        for shapes in root.findall(".//{*}spTree"):
            shapes.clear()
    for run in root.iterfind(".//{*}r"):
        if _RAISED.match(_get(run.find("{*}rPr"), "baseline")):
            for text in run.iterfind("{*}t"):
                _raise(text)


def _struck_cell_styles(styles: Element) -> set[str]:
    fonts = {str(n) for n, font in enumerate(styles.findall("{*}fonts/{*}font")) if _is_on(font.find("{*}strike"))}
    return {str(n) for n, style in enumerate(styles.findall("{*}cellXfs/{*}xf")) if style.get("fontId") in fonts}


def _repair_sheet(root: Element, struck_styles: set[str], targets: dict[str | None, str], package: _Package) -> None:
    _repair_rich_text(root)
    links = {link.get("ref"): targets.get(_get(link, "id")) for link in root.iterfind(".//{*}hyperlink")}
    for cell in root.findall(".//{*}c"):
        is_struck, link = cell.get("s") in struck_styles, links.get(cell.get("r"))
        if not len(cell) or not (is_struck or link):
            continue
        holder = package.shared_strings[int(cell.findtext("{*}v") or 0)] if cell.get("t") == "s" else cell
        text = "".join(each.text or "" for each in holder.iterfind(".//{*}t"))
        if is_struck:  # a number cannot be marked, since only anydoc knows how its format shows it
            text = f"~~{text}~~" if text else "(struck out)"
        elif not text or not link or link.removeprefix("mailto:").rstrip("/") in text:
            continue
        else:
            text = f"{text} <{link}>"
        cell[:] = []
        cell.set("t", "str")
        ElementTree.SubElement(cell, cell.tag.removesuffix("c") + "v").text = text


def _repair_rich_text(root: Element) -> None:
    for run in root.iterfind(".//{*}r"):
        for text in run.iterfind("{*}t"):
            if _is_on(run.find("{*}rPr/{*}strike")) and (text.text or "").strip():
                text.text = f"~~{(text.text or '').strip()}~~ "
            elif _get(run.find("{*}rPr/{*}vertAlign"), "val") == "superscript":
                _raise(text)


def _repair_open_document(root: Element, styles: Element) -> None:
    by_name = {_get(style, "name"): style for part in (styles, root) for style in part.iterfind(".//{*}style")}
    for element in list(root.iterfind("{*}body//*")):
        tag, style = element.tag.rpartition("}")[2], by_name.get(_get(element, "style-name"), Element("style"))
        settings = {(key.rpartition("}")[2], value) for each in (element, *style) for key, value in each.items()}
        is_hidden = settings & {
            ("display", "none"),
            ("display", "false"),
            ("visibility", "hidden"),
            ("is-hidden", "true"),
        }
        if (
            is_hidden
            or tag in ("notes", "annotation")
            or (tag == "table-row" and ("visibility", "collapse") in settings)
        ):
            element.text, element[:] = "", []
        elif _RAISED.match(dict(settings).get("text-position", "")):
            _raise(element)
