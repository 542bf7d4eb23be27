tahr_room(runtime OPTIMIZE USES tahr_graph)
