stint_layer(report USES store plan records transfer)
