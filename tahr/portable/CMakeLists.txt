tahr_room(portable USES tahr_ops)
