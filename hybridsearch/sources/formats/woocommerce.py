"""WooCommerce's product CSV. A variation is a row whose Parent is `id:<ID>` or the parent's SKU."""

import re
from collections.abc import Collection

from hybridsearch.model.config import Config
from hybridsearch.model.errors import InputError
from hybridsearch.model.schema import VARIANTS, Document
from hybridsearch.sources.formats.export import PUBLISHED, Cells, Export, comma_list, one_or_many, prices
from hybridsearch.sources.values import parse_boolean, split_list

_ATTRIBUTE = re.compile(r"(attribute_\d+)_name")
_BREAK = re.compile(r"\\(\\?)n")
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@])")
_TYPES = ("simple", "variable", "variation", "grouped", "external")
_SHORTCODE = re.compile(r"\[/[a-z][\w-]*\]|\[[a-z][\w-]* [\w-]+=[^\[\]]*\]|\[(?:vc|et_pb)_\w+\]")


def _is_variation(row: Cells) -> bool:
    return "variation" in row.word("type")


def _is_published(row: Cells) -> bool:
    """1 is published, 0 private and -1 a draft."""
    return not row.first("published") or parse_boolean(row["published"]) is True


def _product(rows: list[Cells], config: Config) -> Document:
    head = next((row for row in rows if not _is_variation(row)), None)
    if head is None:
        raise InputError(f"it is a variation of {rows[0].text('parent')!r}, which is not in the file; export both")
    product = {"id": head.text("id") or head.text("sku"), "title": _unguarded(head.text("name"))}
    if not _is_published(head) or head.word("visibility_in_catalog") in ("hidden", "catalog"):
        return product | {PUBLISHED: False}
    variations = [row for row in rows if row is not head]
    choices = {name for row in variations for name in _attributes(row)}
    offer = _attributes(head, choices) | _offer(head, config)
    variants = [_variant(row, offer, config) for row in variations if _is_published(row)]
    return (
        product
        | offer
        | {name: cell for name, cell in head.items() if name.startswith("meta_")}
        | ({"in_stock": False} if variations and not variants else {})
        | {
            "description": _prose(head.text("description") or head.text("short_description")),
            "short_description": _prose(head.text("short_description")) if _adds_to_description(head) else "",
            "brand": _names(head.text("brand", "brands")) or offer.get("brand"),
            "category": _names(head.text("categories")),
            "tags": _unguarded(head.text("tags")),
            "url": head.first("external_url"),
            "purchase_note": head.first("purchase_note"),
            VARIANTS: variants,
        }
    )


def _variant(row: Cells, product: Document, config: Config) -> Document:
    """A variation that leaves an attribute empty is sold in any of the product's values."""
    choices = {name: values or product.get(name) for name, values in _attributes(row).items()}
    return {"id": row.text("id")} | choices | _offer(row, config)


def _offer(row: Cells, config: Config) -> Document:
    """What a product and a variation both have."""
    sale_dates = row.text("date_sale_price_starts"), row.text("date_sale_price_ends")
    return prices(row.first("regular_price"), row.first("sale_price"), *sale_dates, config) | {
        "sku": row.text("sku"),
        "barcode": row.text("gtin_upc_ean_or_isbn"),
        "in_stock": True if row.word("in_stock") == "backorder" else row.first("in_stock"),
        "image": row.text("images").partition(", ")[0],
        "stock_quantity": row.first("stock"),
    }


def _attributes(row: Cells, choices: Collection[str] = ()) -> Document:
    """Those that shoppers see: on the product's page, or as one of the `choices` between its variations."""
    attributes = {}
    for found in filter(None, map(_ATTRIBUTE.fullmatch, row)):
        if name := row.text(found[0]):
            is_brand = name.casefold() == "brand" and not row.first("brand", "brands")
            field = "brand" if is_brand else row.option_field(name)
            if row.word(f"{found[1]}_visible") != "0" or field in choices or _is_variation(row):
                attributes[field] = one_or_many(split_list(_unguarded(row.text(f"{found[1]}_value_s"))))
    return attributes


def _names(cell: str) -> str | list[str]:
    return one_or_many(comma_list(_unguarded(cell)))


def _unguarded(cell: str) -> str:
    """The exporter puts a quote before what a spreadsheet would take for a formula."""
    return _FORMULA_GUARD.sub("", cell)


def _adds_to_description(row: Cells) -> bool:
    return bool(row.text("description")) and row.text("short_description") not in row.text("description")


def _prose(cell: str) -> str:
    """The exporter writes a line break as a backslash and an n, and doubles the backslash of a real such pair."""
    text = _BREAK.sub(lambda found: "\\n" if found[1] else "\n", _unguarded(cell))
    return _SHORTCODE.sub("", text)


def is_translated(cells: list[str]) -> bool:
    """Whether a row is of an export whose header is in another language. Its values are in English all the same."""
    in_place = len(cells) > 30 and cells[1].partition(",")[0] in _TYPES
    return in_place and not {"visible", "catalog", "search", "hidden"}.isdisjoint(cells[5:9])


WOOCOMMERCE = Export(
    name="woocommerce",
    id_columns=("id",),
    recognises=lambda header: (
        ({"name", "type"} <= header and bool(header & {"visibility_in_catalog", "attribute_1_value_s"}))
        or {"name", "type", "regular_price", "published"} <= header
    ),
    group=lambda row: row.text("parent") if _is_variation(row) else "",
    aliases=lambda row: [f"id:{row.text('id')}", *filter(None, [row.text("sku")])],
    product=_product,
)
