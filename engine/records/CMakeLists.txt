stint_layer(records USES host)
