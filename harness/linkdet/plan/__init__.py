"""What to link next. It sees a link's log and can add to it, and it reads no clock."""
