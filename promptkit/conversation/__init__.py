"""What a conversation has been sent, and what its next turn adds."""
