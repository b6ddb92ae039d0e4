foreach(layer workflow graph plan journal store upgrade runner remote daemon report ops web cli)
  add_subdirectory(${layer})
endforeach()
