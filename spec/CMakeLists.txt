stint_layer(spec USES base)
