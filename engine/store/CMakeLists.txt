stint_layer(store USES base PRIVATE SQLite::SQLite3)
