"""Shopify's product CSV, under its older and newer headers.

A product is the rows that share a handle. One has its title and option names, each with an option value or a price
is a variant, and the others only add images.
"""

from hybridsearch.model.config import Config
from hybridsearch.model.schema import VARIANTS, Document
from hybridsearch.sources.formats.export import PUBLISHED, Cells, Export, comma_list
from hybridsearch.sources.numbers import above_zero
from hybridsearch.sources.values import parse_boolean

_HANDLE = ("handle", "url_handle")
_QUANTITY = ("variant_inventory_qty", "inventory_quantity")
_SIGNS = {"option1_value", "variant_price", "variant_sku", "body_html", "published_on_online_store"}


def _product(rows: list[Cells], _: Config) -> Document:
    head = next((row for row in rows if row["title"]), rows[0])
    product = {"id": head.text(*_HANDLE), "title": head["title"]}
    published = parse_boolean(head.first("published", "published_on_online_store"))
    if published is False or head.word("status") not in ("", "active"):
        return product | {PUBLISHED: False}
    taxonomy = head.text("product_category", "standardized_product_type", "standard_product_type")
    taxonomy = "" if taxonomy.casefold() == "uncategorized" else taxonomy
    return product | {
        "description": head.first("body_html", "description"),
        "brand": head.first("vendor"),
        "category": head.first("type", "custom_product_type") or taxonomy,
        "taxonomy": taxonomy,
        "tags": comma_list(head.text("tags")),
        "image": next(filter(None, (row.first("image_src", "product_image_url") for row in rows)), ""),
        VARIANTS: [
            _variant(row, head)
            for row in rows
            if row.first("option1_value", "variant_price", "price", "variant_sku", "sku")
        ],
    }


def _variant(row: Cells, head: Cells) -> Document:
    options = {
        head.option_field(name): value
        for number in (1, 2, 3)
        if (name := head.text(f"option{number}_name")) and (value := row.text(f"option{number}_value"))
        if value.casefold() != "default title"
    }
    return options | {
        "sku": row.text("variant_sku", "sku"),
        "barcode": row.text("variant_barcode", "barcode", "variant_barcodes", "barcodes"),
        "price": row.first("variant_price", "price"),
        "compare_at_price": row.first("variant_compare_at_price", "compare_at_price"),
        "in_stock": _available(row),
        "image": row.first("variant_image", "variant_image_url"),
        "cost": row.first("cost_per_item"),
        "stock_quantity": row.first(*_QUANTITY),
    }


def _available(row: Cells) -> bool | None:
    policy = row.word("variant_inventory_policy", "continue_selling_when_out_of_stock")
    if policy == "continue" or parse_boolean(policy) or not row.first("variant_inventory_tracker", "inventory_tracker"):
        return True
    if not row.keys() & _QUANTITY:  # a shop with several locations exports no quantities
        return None
    return bool(above_zero(row.text(*_QUANTITY)))


SHOPIFY = Export(
    name="shopify",
    id_columns=_HANDLE,
    recognises=lambda header: "title" in header and bool(header & {*_HANDLE}) and bool(header & _SIGNS),
    group=lambda row: row.text(*_HANDLE),
    product=_product,
)
