class Early
