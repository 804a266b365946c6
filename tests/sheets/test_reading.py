import json
from datetime import date
from pathlib import Path

import pytest

from counterfoil.kernel.errors import Invalid
from counterfoil.sheets import BadRows

from .files import HEADER, WORKSHEET, edited, read, values, workbook


def only_problem(data, **options):
    sheet = read(data, **options)
    [problem] = sheet.problems
    return str(problem)


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "，"])
def test_encodings_and_separators(encoding, separator):
    text = "一月充值\r\n\r\n金额（元）*,备注,姓 名,学号\r\n"
    text += "１２．５０,,张三,００７\r\n,,,\r\n3,x,李四,8\r\n15.5,,,合计\r\n"
    data = (text.replace(",", separator) + "制表人：王五\r\n").encode(encoding)
    assert values(data) == [("007", "张三", 1250), ("8", "李四", 300)]
    assert [row.number for row in read(data).rows] == [4, 6]


def test_first_accent_far_into_the_file():
    text = "id,name,amount\n" + f"1,{'a' * 300},1\n" * 1000 + "2,Café crème,1\n"
    assert values(text.encode("cp1252"))[-1] == ("2", "Café crème", 100)


def test_declared_separator_and_multiline_cells_keep_excels_row_numbers():
    sheet = read('sep=#\nSTOCK_CODE#Title#Price#Stock\n="007"#"a\r\nb"#1\n8#c#2#5\n')
    assert [(row.number, row.text("id"), row.text("name"), row.integer("stock")) for row in sheet.rows] == [
        (2, "007", "a\nb", None),
        (3, "8", "c", 5),
    ]
    assert sheet.columns == {"id", "name", "amount", "stock"}


@pytest.mark.parametrize(
    ("written", "minor"),
    [
        ("¥1,234.50", 123450),
        ("￥1,234", 123400),
        ("1.234,50", 123450),
        ("1\u202f234,5", 123450),
        ("1'234.50", 123450),
        ("1,23,456.00", 12345600),
        ("1,234,567", 123456700),
        ("12.5元", 1250),
        ("CNY 3", 300),
        ("-¥3", -300),
        ("(3.00)", -300),
        (".5", 50),
        ("0.500", 50),
        ("19.899999999999999", 1990),
    ],
)
def test_amounts(written, minor):
    assert values(f"id;name;amount\n1;a;{written}", currency="CNY") == [("1", "a", minor)]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("1,234", "could be 1234"),
        ("1.230", "could be 1230"),
        ("0.125", "more than 2 decimals"),
        ("1.23E+11", "scientific notation"),
        ("$5", "must be in CNY"),
        ("5美元", "must be in CNY"),
        ("9" * 20, "too large"),
        ("", "is empty"),
        *[
            (each, "not a number")
            for each in ["NaN", "1,2,3", "5%", "1万", "--", ".", "1_0", "1¥2", "10⁴", "①", "--5"]
        ],
    ],
)
def test_bad_amounts(written, cause):
    problem = only_problem(f"id;name;amount\n1;a;{written}", currency="CNY")
    assert problem.startswith("row 2, amount:") and cause in problem


def test_other_numbers_tell_what_a_separator_means():
    assert values("id;name;amount\n1;a;1,234\n2;b;0.50")[0][2] == 123400
    assert values("id;name;amount\n1;a;1.234\n2;b;0,50")[0][2] == 123400
    assert values("id;name;amount\n1;a;1.234", decimals=3)[0][2] == 1234
    assert values("学号;姓名;金额\n1;a;1,234")[0][2] == 123400
    assert "row 4" in only_problem("id;name;amount\n1;a;1.50\n2;b;2.50\n3;c;1,23")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2.02E+17,a,1", "lost digits"),
        ("2-Jan,a,1", "is a date"),
        ("1月2日,a,1", "is a date"),
        ("1,#N/A,1", "#N/A"),
        ("1,a\x1bb,1", "U+001B"),
        ("1,a\0b,1", "U+0000"),
        ("1,a\ufffd,1", "wrong encoding"),
        ("1,a,1,2.5", "whole number"),
        ("1,a,1,234.50,7", "more cells"),
        ("1,a", "is empty"),
    ],
)
def test_damaged_rows(row, cause):
    good = "7,An ordinary product with an ordinary title,1\n" * 3
    problem = only_problem(f"id,name,amount,stock\n{row}\n{good}")
    assert problem.startswith("row 2,") and cause in problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("id,name\n1,a", "row 1 lacks these columns: amount"),
        ("1,a,2", "no header row"),
        ("id,name,price,Price (old)\n1,a,1,2", "could both be the amount"),
        ("id,name,金额（万元）\n1,a,1", "scaled unit"),
        ("id,name,金额（分）\n1,a,1", "scaled unit"),
        ("id,name,Price (USD)\n1,a,1", "must be in CNY"),
        ('id,name,amount\n1,"a,1\n2,b,2', "row 2 has a misplaced or unclosed quote"),
        ("<html><table></table></html>", "web page"),
    ],
)
def test_unreadable_files(text, cause):
    with pytest.raises(Invalid, match=cause):
        read(text, currency="CNY")


@pytest.mark.parametrize("label", ["合计,", "合 计：,共2人", ",总计", "Total,", ",GRAND TOTAL"])
def test_total_is_checked_and_never_data(label):
    table = "id,name,amount\n1,a,1.50\n2,b,2\n"
    assert len(values(f"{table}{label},3.50")) == 2
    assert (
        only_problem(f"{table}{label},4") == "row 4, amount: the total says 4.00, but the rows add up to 3.50"
    )


def test_products_called_total_are_data():
    assert len(values("id,name,amount\nT1,Total,1\nTotal,Engine oil,2\nTotal-5,Total care,4")) == 3


def test_subtotals_and_rows_added_below_the_total():
    table = "id,name,amount\n1,a,1\n小计,,1\nid,name,amount\n2,b,2\n小计,,2\n合计,,3\n"
    assert len(values(table)) == 2
    assert "add up to 7.00" in only_problem(table + "3,c,4")


def test_every_bad_row_is_listed_with_the_callers_findings():
    sheet = read("id,name,amount\n1,a,1\n" + "2,b,x\n" * 150)
    assert [row.number for row in sheet.rows] == [2]
    sheet.reject(2, "id", "is unknown")
    with pytest.raises(BadRows) as caught:
        sheet.check()
    document = json.loads(caught.value.encode())
    assert (document["status"], len(document["rows"])) == (400, 151)
    assert document["rows"][0] == {"row": 2, "column": "id", "reason": "is unknown"}
    assert "row 3, amount: 'x' is not a number" in document["detail"]


def test_spaces_pasted_from_the_web():
    assert values("id,name,amount\n\u200b1\xa0,Café\xa0crème\u3000,1") == [("1", "Café crème", 100)]


def test_numeric_cells():
    rows = [
        [(7, "000000"), 42, 0.1 + 0.2],
        [202301010001, "b", 100.1 - 100],
        [(7, '"A-"000'), "c", (5, "0.00")],
    ]
    assert values(workbook([HEADER, *rows])) == [
        ("000007", "42", 30),
        ("202301010001", "b", 10),
        ("A-007", "c", 500),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([2.02e17, "a", 1], "lost digits"),
        ([date(2027, 1, 2), "a", 1], "is the date 2027-01-02"),
        ([1, "a", date(2027, 1, 2)], "not a number"),
        ([1, "a", 1, "=1+1"], "formula with no result"),
        ([1, "a", "#DIV/0!"], "#DIV/0!"),
        ([1, "a", (0.5, "0%")], "percentage"),
        ([1, "a", (5, "[$€-407]0.00")], "must be in CNY"),
        ([1, "a", 1.005], "more than 2 decimals"),
        ([1, "a", True], "not a number"),
    ],
)
def test_damaged_cells(row, cause):
    assert cause in only_problem(workbook([[*HEADER, "stock"], row]), currency="CNY")


def test_a_formulas_saved_result_is_read():
    data = edited(workbook([HEADER, [1, "a", "=1+1"]]), WORKSHEET, b"</f><v", b"</f><v>2</v><x")
    assert values(data) == [("1", "a", 200)]


def test_the_one_visible_worksheet_with_such_rows_is_read():
    first, second = [HEADER, [1, "a", 1]], [HEADER, [2, "b", 2]]
    assert values(workbook([["Notes"]], first, second, [HEADER], hidden=[1])) == [("2", "b", 200)]
    with pytest.raises(Invalid, match="'Page 0' and 'Page 1'"):
        read(workbook(first, second))


def test_xls():
    sheet = read(Path(__file__).with_name("top_ups.xls").read_bytes())
    assert [(row.number, *row.values.values()) for row in sheet.rows] == [
        (3, "000007", "张三", 30),
        (4, "0012", "李四", 123450),
    ]
    assert [problem[:2] for problem in sheet.problems] == [(5, "id"), (6, "amount")]


@pytest.mark.parametrize("title", ["Notebook: A5", "注册会员：年卡"])
def test_a_title_that_starts_like_a_note_is_not_dropped_for_lack_of_a_price(title):
    table = f"name,id,amount\nPen,1,2\n{title},2,\nNotes: none\n注意：无\n"
    assert only_problem(table) == "row 3, amount: is empty"


def test_a_character_escaped_in_two_halves():
    data = workbook([HEADER, [1, "_xD842__xDFB7_田_x005F_x0041_", 1]])
    assert values(data) == [("1", "𠮷田_x0041_", 100)]
    assert "control character" in only_problem(workbook([HEADER, [1, "_xD842_", 1]]))
