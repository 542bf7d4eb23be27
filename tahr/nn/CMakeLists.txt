tahr_room(nn USES tahr_ops tahr_data)

# Initial weights are drawn on the host, and must round alike on every CPU.
set_source_files_properties(initializers.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")
