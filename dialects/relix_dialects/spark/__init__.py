"""The Spark dialect: portable expressions in, Spark SQL out, for a session that has ANSI mode on and is in UTC."""
