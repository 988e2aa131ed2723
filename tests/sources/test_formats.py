import tomllib

import pandas as pd
import pytest

from hybridsearch.model.errors import InputError

OLD_HEADER = (
    "Handle,Title,Body (HTML),Vendor,Type,Published,Status,Option1 Name,Option1 Value,Option2 Name,Option2 Value,"
    "Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,"
    "Cost per item,SEO Title\n"
)
NEW_HEADER = (
    "URL handle,Title,Description,Vendor,Type,Published on online store,Status,Option1 name,Option1 value,"
    "Option2 name,Option2 value,SKU,Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,"
    "Product image URL,Cost per item,SEO title\n"
)
SHOPIFY = """\
tee,Tee,<p>Soft &amp; light</p>,Acme,Shirts,true,active,Size,M,Colour,Red,'001,shopify,0,deny,25.00,,7.10,Best tee
cap,Cap,,Acme,Hats,true,active,Color,Red,,,C1,shopify,-2,deny,9.50,,,
tee,,,,,,,,L,,Blue,002,shopify,0,continue,20.00,,,
tee,,,,,,,,,,,,,,,,https://cdn.example/tee.jpg,,
card,Card,,Acme,,true,active,Title,Default Title,,,,,0,deny,10,,,
old,Old,,Acme,,false,active,Title,Default Title,,,,,,,1,,,
new,New,,Acme,,true,draft,Title,Default Title,,,,,,,1,,,
"""
WOOCOMMERCE = r"""ID,Type,SKU,Name,Published,Visibility in catalog,Description,Date sale price ends,In stock?,Stock,\
Purchase note,Sale price,Regular price,Categories,Parent,Attribute 1 name,Attribute 1 value(s),Meta: _supplier
11,variation,H-R,Hoodie - Red,1,visible,,,0,0,,,45,,id:10,Color,Red,
10,variable,H,Hoodie,1,visible,Warm_x000D_\nand soft,,1,,Thanks,,,"Tops > Hoodies, Hats\, caps",,Color,"Red, Blue",Zed
12,variation,H-B,Hoodie - Blue,1,visible,,2999-01-01,backorder,0,,39,45,,H,Color,Blue,
13,variation,H-G,Hoodie - Gold,0,visible,,,1,5,,,5,,H,Color,Gold,
20,simple,0042,Belt,1,search,,2001-01-01,1,3,,10,15,,,,,
30,simple,,Draft,'-1,visible,,,1,,,,1,,,,,
31,simple,,Listed only,1,catalog,,,1,,,,1,,,,,
40,variation,,Orphan,1,visible,,,1,,,,1,,id:99,,,
""".replace("\\\n", "")
MERCHANT = """\
id|item group id|title|link|image link|availability|price|sale price|color|product type|gtin|custom label 0
a1|a|Mug red|https://shop.example/a|https://shop.example/a.jpg|out of stock|160.00 AED||Red|Home > Mugs|0123|dead stock
b||Vase|||in_stock|1,200.00 AED|999.00 AED||||
a2|a|Mug blue|||preorder|150.00 AED||Blue|Home > Mugs||
c||Vase|||out_of_stock|80.00 AED|||||
""".replace("|", "\t")


@pytest.mark.parametrize("header", [OLD_HEADER, NEW_HEADER, OLD_HEADER.upper()])
def test_shopify(read, saved, header):
    found = read(saved(header + SHOPIFY))
    tee, cap, card = found.documents
    assert (found.format, found.withheld) == ("shopify", {"old", "new"})
    assert tee == {
        "id": "tee",
        "title": "Tee",
        "description": "Soft & light",
        "brand": "Acme",
        "category": "Shirts",
        "image": "https://cdn.example/tee.jpg",
        "color": ["Red", "Blue"],
        "size": ["M", "L"],
        "sku": ["001", "002"],
        "price": 20,
        "in_stock": True,
        "variants": [
            {"color": "Red", "size": "M", "sku": "001", "price": 25, "in_stock": False},
            {"color": "Blue", "size": "L", "sku": "002", "price": 20, "in_stock": True},
        ],
    }
    assert (cap["color"], cap["in_stock"], card["variants"]) == ("Red", False, [{"price": 10, "in_stock": True}])
    assert {name for name, field in found.fields.items() if field.type == "private"} == {"cost", "stock_quantity"}


def test_woocommerce(read, saved):
    found = read(saved(WOOCOMMERCE))
    hoodie, belt = found.documents
    assert (found.format, found.withheld) == ("woocommerce", {"30", "31"})
    assert hoodie == {
        "id": "10",
        "title": "Hoodie",
        "description": "Warm\nand soft",
        "category": ["Tops > Hoodies", "Hats, caps"],
        "color": ["Red", "Blue"],
        "sku": ["H", "H-R", "H-B"],
        "price": 39,
        "compare_at_price": 45,
        "in_stock": True,
        "variants": [
            {"id": "11", "color": "Red", "sku": "H-R", "price": 45, "in_stock": False},
            {"id": "12", "color": "Blue", "sku": "H-B", "price": 39, "compare_at_price": 45, "in_stock": True},
        ],
    }
    assert belt == {"id": "20", "title": "Belt", "sku": "0042", "price": 15, "in_stock": True}
    assert [(rejection.id, rejection.line) for rejection in found.rejections] == [("40", 9)]


def test_woocommerces_escapes_and_a_variation_in_any_size(read, saved):
    header = "ID,Type,Name,Visibility in catalog,Categories,Parent,Attribute 1 name,Attribute 1 value(s)\n"
    rows = """\
1,variable,'+One tee,visible,"'@Home, Men | Women",,Size,"S, M"
2,variation,,visible,,id:1,Size,
3,variation,,visible,,id:1,Size,S
4,variation,,visible,,id:1,Size,M
"""
    (tee,) = read(saved(header + rows)).documents
    assert (tee["title"], tee["category"]) == ("+One tee", ["@Home", "Men | Women"])
    assert [variant["size"] for variant in tee["variants"]] == [["S", "M"], "S", "M"]


def test_only_commas_part_shopifys_tags(read, saved):
    (shirt,) = read(saved('Handle,Title,Tags,Variant Price\na,Shirt,"fit|slim, sale; new",1\n')).documents
    assert shirt["tags"] == ["fit|slim", "sale; new"]


def test_woocommerces_escapes_in_attributes_and_descriptions(read, saved):
    header = "ID,Type,Name,Visibility in catalog,Description,Attribute 1 name,Attribute 1 value(s)\n"
    row = r"""1,simple,Specs,visible,See C:\\new\nfiles,Strength,"'+1.50, +2.00" """.strip()
    (specs,) = read(saved(f"{header}{row}\n")).documents
    assert specs["strength"] == ["+1.50", "+2.00"]
    assert specs["description"] == "See C:\\new\nfiles"


def test_a_hidden_attribute_is_shown_only_if_variations_differ_by_it(read, saved):
    columns = ",".join(f"Attribute {n} {part}" for n in (1, 2) for part in ("name", "value(s)", "visible"))
    rows = '1,variable,Tee,visible,,Size,"S, M",0,Bought from,Acme,0\n2,variation,,visible,id:1,Size,,,,,\n'
    (tee,) = read(saved(f"ID,Type,Name,Visibility in catalog,Parent,{columns}\n{rows}")).documents
    assert tee == {"id": "1", "title": "Tee", "size": ["S", "M"], "variants": [{"id": "2", "size": ["S", "M"]}]}


def test_a_translated_woocommerce_export_is_refused_rather_than_shown_with_its_drafts(read, saved):
    header = "ID,Typ,Artikelnummer,Name,Veröffentlicht,Hervorgehoben,Sichtbarkeit" + ",Weiteres" * 30
    with pytest.raises(InputError, match="language to English"):
        read(saved(f"{header}\n1,simple,A1,Entwurf,-1,0,visible{',' * 30}\n"))


def test_a_feeds_repeated_values(read, saved):
    feed = "id\ttitle\tavailability\timage_link\tgtin\tproduct_type\n"
    feed += "1\tPan\t\t\t011, 022\tHome > Pans, Sale > Pans\n2\tPot\t\t\t\tPots, Pans > Steel\n"
    pan, pot = read(saved(feed, "feed.tsv")).documents
    assert (pan["barcode"], pan["category"]) == (["011", "022"], ["Home > Pans", "Sale > Pans"])
    assert pot["category"] == "Pots, Pans > Steel"


def test_google_merchant(read, saved):
    found = read(saved(MERCHANT, "feed.txt"))
    mug, vase, other = found.documents
    assert found.format == "google-merchant"
    assert (mug["id"], mug["price"], mug["in_stock"], mug["color"]) == ("a", 150, True, ["Red", "Blue"])
    assert (mug["url"], mug["barcode"], mug["category"]) == ("https://shop.example/a", "0123", "Home > Mugs")
    assert [(variant["id"], variant["in_stock"]) for variant in mug["variants"]] == [("a1", False), ("a2", True)]
    assert vase == {"id": "b", "sku": "b", "title": "Vase", "price": 999, "compare_at_price": 1200, "in_stock": True}
    assert other["in_stock"] is False
    assert "dead stock" not in str(found.documents)


@pytest.mark.parametrize("content", [OLD_HEADER + SHOPIFY, WOOCOMMERCE, MERCHANT])
def test_the_next_night_the_printed_config_and_a_frame_all_give_the_same(read, saved, content):
    path = saved(content)
    first = read(path)
    frame = pd.read_csv(path, dtype=str, sep="\t" if "\t" in content else ",")
    known = {"known": first.schema, "known_id": first.id_column}
    for again in (read(path, **known), read(path, tomllib.loads(first.toml)), read(frame)):
        assert (again.documents, list(again.fields.items())) == (first.documents, list(first.fields.items()))


def test_a_column_that_is_asked_for_gets_through_and_stays(read, saved):
    path = saved(OLD_HEADER + SHOPIFY)
    first = read(path, text=["SEO Title"])
    assert (first.documents[0]["seo_title"], first.fields["seo_title"].search) == ("Best tee", "secondary")
    assert read(path, known=first.schema).documents == first.documents


def test_a_feed_with_no_pictures_and_no_quoting(read, saved):
    feed = 'id\ttitle\tavailability\titem_group_id\n1\t"Big" pan\tin stock\t\n2\t12" lid\tout of stock\t\n'
    found = read(saved(feed, "feed.tsv")).documents
    assert [(each["title"], each["in_stock"]) for each in found] == [('"Big" pan', True), ('12" lid', False)]


@pytest.mark.parametrize("content", [OLD_HEADER + SHOPIFY, WOOCOMMERCE, MERCHANT])
def test_a_totals_row_under_an_export_is_no_product(read, saved, content):
    found = read(saved(f"{content}Total\n"))
    assert (found.documents, found.rejections[-1].id) == (read(saved(content)).documents, "Total")
