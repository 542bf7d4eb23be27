tahr_room(graph OPTIMIZE USES tahr_core)
