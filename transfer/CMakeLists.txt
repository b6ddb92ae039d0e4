stint_layer(transfer USES host PRIVATE stint_crypto)
