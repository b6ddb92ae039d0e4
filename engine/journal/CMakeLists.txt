stint_layer(journal USES host)
