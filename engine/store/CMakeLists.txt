stint_layer(store USES support PRIVATE SQLite::SQLite3)
