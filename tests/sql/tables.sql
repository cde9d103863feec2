CREATE TABLE customers (id INTEGER, name VARCHAR, city VARCHAR, joined DATE, vip BOOLEAN, boss INTEGER);
INSERT INTO customers VALUES
    (1, 'Ann', 'Oslo', '2023-01-31', true, NULL),
    (2, 'bo', 'Straße', '2023-06-15', false, 1),
    (3, 'Cy ', 'Oslo', '2024-02-29', NULL, 1),
    (4, 'Émile', NULL, NULL, false, 2),
    (5, 'd_e%', 'İzmir', '2024-03-04', true, 4);

CREATE TABLE orders (id INTEGER, customer INTEGER, placed TIMESTAMP, amount DECIMAL(9, 2), qty INTEGER, status VARCHAR, weight DOUBLE);
INSERT INTO orders VALUES
    (10, 1, '2024-01-05 09:30:00', 120.50, 2, 'paid', 2.5),
    (11, 1, '2024-01-06 23:59:59.25', 80.00, 5, 'open', 0.1),
    (12, 2, '2024-02-29 00:00:00', 80.00, 0, 'paid', 3.5),
    (13, 3, '2024-03-04 12:00:00', NULL, 7, NULL, NULL),
    (14, NULL, '2024-03-10 18:45:10', -2.50, -3, 'void', -2.5),
    (15, 9, NULL, 0.05, NULL, 'paid', 100),
    (16, 1, '2024-12-30 08:00:00', 999.99, 2, 'paid', 1e-3);

CREATE TABLE a (k INTEGER, x INTEGER);
INSERT INTO a VALUES (1, 10), (1, 10), (1, 10), (2, 20), (NULL, 30), (NULL, 30), (4, NULL);

CREATE TABLE b (k INTEGER, y INTEGER);
INSERT INTO b VALUES (1, 10), (3, 30), (NULL, 30), (4, NULL), (4, 40);

CREATE TABLE notes (id INTEGER, body VARCHAR, doc VARCHAR);
INSERT INTO notes VALUES
    (1, ' 12 ', '{"a": {"b": [1, 2.5, "x"]}, "s": "text", "n": null, "A": 7}'),
    (2, '2.5', '{"a": {"b": []}, "s": "", "t": true}'),
    (3, '2024-1-5', '[1, {"k": 2}]'),
    (4, E'one,two\nthree\t', NULL),
    (5, NULL, '{}');

CREATE TABLE nested (id INTEGER, tags VARCHAR[], scores INTEGER[], site STRUCT(city VARCHAR, floor INTEGER));
INSERT INTO nested VALUES
    (1, ['x', 'y'], [3, NULL, 1], {city: 'Oslo', floor: 3}),
    (2, [], [7], {city: NULL, floor: 1}),
    (3, NULL, NULL, NULL);
