CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL);
INSERT INTO customers VALUES
    (1, 'Harbour Books', 'North'),
    (2, 'Fernhill Bakery', 'North'),
    (3, 'Café Meridian', 'South'),
    (4, 'Oakline Cycles', 'South'),
    (5, 'Juniper Studio', 'West'),
    (6, 'Saltmarsh Tea', 'East');

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, status TEXT NOT NULL, amount DECIMAL(10, 2) NOT NULL);
INSERT INTO orders VALUES
    (101, 1, 'paid', 420.10),
    (102, 1, 'paid', 185.20),
    (103, 2, 'cancelled', 99.00),
    (104, 2, 'paid', 640.45),
    (105, 3, 'paid', 310.00),
    (106, 4, 'open', 1250.00),
    (107, 4, 'paid', 275.75),
    (108, 5, 'paid', 890.30),
    (109, 5, 'paid', 64.95),
    (110, 6, 'open', 480.00);
