stint_layer(remote USES records ssh transfer)
