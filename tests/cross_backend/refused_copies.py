"""The types whose edge values a copy refuses, because the target has nothing that holds them."""

IN_OWN_KIND = {"duckdb": ["UNION(n INTEGER, s VARCHAR)"]}

# By source and route: those refused on the way out, and on the way back.
ON_ROUTE = {
    ("duckdb", "mariadb"): (
        ["DATE", "DOUBLE", "TIMESTAMP_NS", "TIMETZ", "TIME_NS", "UNION(n INTEGER, s VARCHAR)"],
        ["INTERVAL"],
    ),
    ("duckdb", "mongodb"): (
        [
            "DATE",
            "DECIMAL(38,38)",
            "HUGEINT",
            "TIMESTAMP",
            "TIMESTAMP_NS",
            "TIMETZ",
            "UHUGEINT",
            "UNION(n INTEGER, s VARCHAR)",
        ],
        ["INTERVAL", "TIME_NS"],
    ),
    ("duckdb", "mysql"): (
        ["DATE", "DECIMAL(38,38)", "DOUBLE", "TIMESTAMP_NS", "TIMETZ", "TIME_NS", "UNION(n INTEGER, s VARCHAR)"],
        ["INTERVAL"],
    ),
    ("duckdb", "parquet"): (["DATE", "TIMETZ", "UNION(n INTEGER, s VARCHAR)"], ["INTERVAL"]),
    ("duckdb", "postgres"): (["TIMESTAMP_NS", "TIMETZ", "TIME_NS", "UNION(n INTEGER, s VARCHAR)"], []),
    ("duckdb", "sqlite"): (
        [
            "BIGNUM",
            "DATE",
            "DECIMAL(38,38)",
            "DOUBLE",
            "HUGEINT",
            "TIMESTAMP_NS",
            "TIMETZ",
            "TIME_NS",
            "UBIGINT",
            "UHUGEINT",
            "UNION(n INTEGER, s VARCHAR)",
        ],
        [],
    ),
    ("mariadb", "duckdb"): (["decimal(65,30)", "time"], []),
    ("mariadb", "mongodb"): (["decimal(65,30)", "time", "timestamp(6) NULL"], []),
    ("mariadb", "parquet"): (["time"], ["decimal(65,30)"]),
    ("mariadb", "postgres"): (["time"], []),
    ("mariadb", "sqlite"): (["bigint unsigned", "bit(64)", "decimal(65,30)", "time"], []),
    ("mysql", "duckdb"): (["decimal(65,30)", "time"], []),
    ("mysql", "mongodb"): (["decimal(65,30)", "time", "timestamp(6) NULL"], []),
    ("mysql", "parquet"): (["time"], ["decimal(65,30)"]),
    ("mysql", "postgres"): (["time"], []),
    ("mysql", "sqlite"): (["bigint unsigned", "bit(64)", "decimal(65,30)", "time"], []),
    ("postgres", "duckdb"): (["numeric(60,10)"], []),
    ("postgres", "mariadb"): ([], ["interval"]),
    ("postgres", "mongodb"): (["numeric(60,10)", "timestamp"], ["interval"]),
    ("postgres", "mysql"): ([], ["interval"]),
    ("postgres", "parquet"): ([], ["interval", "numeric", "numeric(60,10)"]),
    ("postgres", "sqlite"): (["money", "numeric", "numeric(60,10)"], []),
}
