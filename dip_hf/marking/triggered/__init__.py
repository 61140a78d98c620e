"""Hard and soft marks: a trigger and a target go on a few rows."""
