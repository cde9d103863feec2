"""A declaration shows only what is known to be no secret."""

import pytest

import relix
from relix.syntax.parser.parse import parse_script

SECRET = "hunter" + "2xyzzy"
URLS = [
    "mongodb://h/?authMechanism=MONGODB-AWS&authMechanismProperties=AWS_SESSION_TOKEN:@@",
    "mongodb://h/?w=1;authMechanismProperties=SERVICE_NAME:x,OTHER:@@;tls=true",
    "postgresql://ann@h/d?scram_client_key=@@&sslmode=require",
    "postgresql://h/d?options=-c%20app.jwt%3D@@",
    "postgresql://h/d?password=a;@@",
    "postgresql://h/d?password=a @@&sslpassword=b@@",
    "mssql+pyodbc:///?odbc_connect=DRIVER%3Dx%3BPWD%3D@@",
    "jdbc:sqlserver://h;databaseName=d;keyStoreLocation={a;b=@@};encrypt=true",
    "jdbc:mysql://(host=h,password=@@)/d",
    "jdbc:oracle:thin:scott/@@@h:1521/d",
    "host=h user=ann credential='a @@'",
    "snowflake://ann@h/d?private_key=@@",
    "sc://h:15002/;x-session=@@",
    "https://@@@h/rows",
    "https://@@:@h/rows",
    "https://h/rows?appid=@@&page=1",
    "https://h/rows?X-Amz-Credential=@@&filter[k]=@@",
    "https://h/rows?@@",
    "https://h/rows#access=@@",
]
DECLARATIONS = [
    *(f'connection c from jdbc {{ url: "{url}" }};' for url in URLS),
    'connection c from mongodb { uri: "mongodb://h/?authMechanismProperties=AWS_SESSION_TOKEN:@@", database: "d" };',
    'connection c from mine { host: "h", credentials: "@@", pin: @@ };',
    'connection c from mine {\n  dsn: "@@"\n};',
    'connection c from csv { url: "https://h/a.csv?sv=1&se=@@" };',
    'source S from database { url: "postgresql://h/d?jwt=@@", table: "t", schema: { n: NUMBER } };',
    'source S from csv("https://h/a.csv?code=@@") { schema: { n: NUMBER } };',
    'source S from http { url: "https://h/rows?code=@@" };',
    'source S from http { url: "https://h", headers: { "Accept": "a/b", "X-Tenant": "@@" } };',
    'source S from http { url: "https://h", headers: {\n"X-Amz-Credential": "@@"\n} };',
    'source S from http { url: "https://h", method: POST, body: "user=ann&client_secret=@@" };',
    'source S from http { url: "https://h", schema: { t: in STRING as header("X-Tenant") [default: "@@"] } };',
]


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_no_secret_is_shown(db, declaration):
    script = declaration.replace("@@", SECRET)
    mistakes = [script[:-1] + " oops;", script.replace("}", " oops }"), script.replace("from", "form")]
    faults = []
    for each in mistakes:
        with pytest.raises(relix.RelixError) as caught:
            db.define(each)
        faults.append(str(caught.value))
    db.connector("mine", lambda name, options: None).define(script)
    system = [db.relation(f"relix.{name}").to_list() for name in ("connections", "relations", "columns")]
    assert SECRET not in repr([faults, db.definitions(), db.ir(), db.statements(), db.model(), system])
    assert len(parse_script(db.definitions())) == 1


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("mongodb://ann@a:1,b:2/d?replicaSet=r&tls=true&w=1&appName=etl", None),
        ("mongodb://h/?authMechanismProperties=AWS_SESSION_TOKEN:${T}", None),
        ("jdbc:sqlserver://h;databaseName=d;anySwitch=true;", None),
        ("sqlite:///a folder/shop.db", None),
        ("pg://h/d?sslmode=require&jwt=abc", "pg://h/d?sslmode=require&jwt=${C_JWT}"),
        ("pg://a:one@h/d?sslpassword=two", "pg://a:${C_PASSWORD}@h/d?sslpassword=${C_PASSWORD_2}"),
    ],
)
def test_the_rest_stays_and_each_secret_has_its_own_placeholder(db, given, shown):
    db.define(f'connection c from jdbc {{ url: "{given}" }};')
    assert db.definitions() == f'connection c from jdbc {{ url: "{shown or given}" }};\n'
